"""Downloads from a loopback server that stands in for the Hugging Face Hub."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import timm
import torch

from mmgdpp.core import downloads
from mmgdpp.core.gdpp.backbone import TimmBackbone
from mmgdpp.core.timm_loader import load_timm_model
from mmgdpp.errors import WeightsUnavailableError

CONTENT = bytes(range(256)) * 16


class FileHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        server = self.server
        server.request_count += 1
        if server.stall == 'headers':
            server.stopped.wait()
            return None
        content = server.files.get(self.path.rpartition('/')[2], CONTENT)
        self.send_response(200 if content else 404)
        self.send_header('Content-Length', str(len(content)))
        self.send_header('ETag', hashlib.sha256(content).hexdigest())
        self.send_header('X-Repo-Commit', 40 * 'a')
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        if self.server.stall:
            self.server.stopped.wait()
        else:
            self.wfile.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(('127.0.0.1', 0), FileHandler)
    server.request_count, server.stall, server.files = 0, None, {}
    server.stopped = threading.Event()
    server.url = f'http://127.0.0.1:{server.server_port}'
    template = server.url + '/{repo_id}/resolve/{revision}/{filename}'
    for name, value in [
        ('ENDPOINT', server.url),
        ('HUGGINGFACE_CO_URL_TEMPLATE', template),
        ('HF_HUB_CACHE', str(tmp_path / 'cache' / 'hub')),
        ('HF_HUB_ETAG_TIMEOUT', 10),
        ('HF_HUB_OFFLINE', False),
        ('HF_HUB_DISABLE_IMPLICIT_TOKEN', True),
        ('HF_HUB_DISABLE_TELEMETRY', True),
    ]:
        monkeypatch.setattr(f'huggingface_hub.constants.{name}', value)
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.stopped.set()
    server.shutdown()
    server.server_close()


@pytest.fixture(params=['hub', 'url'])
def fetch_file(request, server):
    if request.param == 'hub':
        return lambda: downloads.fetch_hub_file('owner/name', 'model.safetensors')
    checksum = hashlib.sha256(CONTENT).hexdigest()[:8]
    return lambda: downloads.fetch_url(f'{server.url}/model-{checksum}.pth')


def test_cached_file_needs_no_request_unless_corrupt(fetch_file, server):
    path = fetch_file()
    server.request_count = 0
    assert fetch_file().read_bytes() == CONTENT and server.request_count == 0
    path.write_bytes(bytes(512) + CONTENT[512:])
    assert fetch_file().read_bytes() == CONTENT


def test_first_existing_alternative_is_fetched(server):
    server.files.update(a=b'', b=b'second')
    assert downloads.fetch_hub_file('owner/name', 'a', 'b', 'c').read_bytes() == b'second'
    with pytest.raises(WeightsUnavailableError, match='404'):
        downloads.fetch_hub_file('owner/name', 'a')


def test_unwritable_cache_is_bypassed(fetch_file, tmp_path):
    (tmp_path / 'cache').touch()
    assert fetch_file().read_bytes() == CONTENT


@pytest.mark.parametrize('stall', ['headers', 'body'])
def test_stalled_server_fails_after_one_timeout(stall, fetch_file, server, monkeypatch):
    monkeypatch.setattr(downloads, 'TIMEOUT_SECONDS', 0.1)
    server.stall = stall
    with pytest.raises(WeightsUnavailableError, match=f'{server.url}.*timed out.*`weights`'):
        fetch_file()
    assert server.request_count <= 1


def test_closed_port_names_the_config_key(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(WeightsUnavailableError, match=r'test_resnet.*pretrained\.weights'):
        TimmBackbone('test_resnet', [1], 32)


@pytest.mark.parametrize('name', ['test_resnet', 'hf-hub:owner/name'])
def test_cached_model_loads_without_requests(name, server):
    expected = timm.create_model('test_resnet').state_dict()
    config = {'architecture': 'test_resnet', 'pretrained_cfg': {'num_classes': 1000}}
    server.files['model.safetensors'] = safetensors.torch.save(expected)
    server.files['config.json'] = json.dumps(config).encode()
    load_timm_model(name)
    server.request_count = 0
    torch.testing.assert_close(load_timm_model(name).state_dict(), expected, rtol=0, atol=0)
    assert server.request_count == 0
