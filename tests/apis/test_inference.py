import os
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from helpers import (
    build_config,
    find_mismatched_keys,
    get_error_message,
    run_command,
    train_model,
)

from mmgdpp import plugin
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint


def test_stored_config_cannot_run_code(conditional_checkpoint, tmp_path, monkeypatch):
    marker, out = tmp_path / 'ran', tmp_path / 'a.npy'
    (tmp_path / 'planted.py').write_text(f'open({str(marker)!r}, "w")')
    monkeypatch.syspath_prepend(tmp_path)

    def write_modified_checkpoint(change):
        checkpoint = torch.load(conditional_checkpoint)
        change(checkpoint['config'])
        torch.save(checkpoint, tmp_path / 'changed.pth')
        return tmp_path / 'changed.pth'

    for call in (
        {'type': 'os.mkdir', 'path': os.fspath(marker)},
        {'type': 'planted'},
        {'type': 'planted.x'},
    ):
        path = write_modified_checkpoint(
            lambda cfg, call=call: cfg['model'].update(data_preprocessor=call)
        )
        assert 'not registered' in get_error_message('sample', path, '--out', out)
    for change in (
        lambda cfg: cfg.update(custom_imports={'imports': ['planted']}),
        lambda cfg: cfg['model'].update(_scope_='planted'),
    ):
        run_command('sample', write_modified_checkpoint(change), '--out', out)
    loader = {'type': 'ArcFace', 'ir_se50_weights': os.fspath(tmp_path / 'weights.pth')}
    path = write_modified_checkpoint(lambda cfg: cfg['model'].update(discriminator=loader))
    assert 'may load other files' in get_error_message('sample', path, '--out', out)
    assert not marker.exists()


@pytest.mark.parametrize('pattern', [r'^(generator|discriminator)\.', '^'])
def test_keys_of_distributed_wrappers_are_loaded(pattern, photos, tmp_path):
    expected = train_model('dcgan', photos, tmp_path, max_iters=2).model.cpu().state_dict()
    weights = {re.sub(pattern, r'\g<0>module.', key): value for key, value in expected.items()}
    torch.save({'state_dict': weights}, tmp_path / 'wrapped.pth')
    model = plugin.load_model(tmp_path / 'wrapped.pth', build_config('dcgan', photos))
    assert not find_mismatched_keys(model.cpu().state_dict(), expected)


def test_urls_with_equal_base_names_are_cached_separately(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'torch'))
    for index in range(2):
        (tmp_path / str(index)).mkdir()
        torch.save({'weight': torch.tensor(index)}, tmp_path / f'{index}/final.pth')
    with HTTPServer(
        ('127.0.0.1', 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f'http://127.0.0.1:{server.server_port}/{index}/final.pth' for index in range(3)]
        assert [read_checkpoint(url)['state_dict']['weight'] for url in urls[:2]] == [0, 1]
        with pytest.raises(InputError, match=r'Cannot download .*404'):
            read_checkpoint(urls[2])
        server.shutdown()


@pytest.mark.parametrize('channels_last', [False, True])
def test_loaded_model_has_memory_format_of_training(channels_last, photos, tmp_path):
    train_model('dcgan', photos, tmp_path, {'channels_last': channels_last}, max_iters=1)
    weight = plugin.load_model(tmp_path / 'final.pth').generator.noise2feat.conv.weight
    assert weight.is_contiguous(memory_format=torch.channels_last) == channels_last
