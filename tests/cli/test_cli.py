import json
import sys

from helpers import (
    ROOT,
    get_error_message,
    run_subprocess,
)
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_cli_end_to_end(tmp_path):
    config = 'configs/gdpp/dcgan-gdpp_digits.py'  # Found in the package, from any directory.
    log = run_subprocess(
        sys.executable,
        ROOT / 'tools/train.py',
        config,
        '--max-iters',
        300,
        '--seed',
        3,
        cwd=tmp_path,
    )
    assert 'Step 200/300  eta: ' in log and 'loss_gdpp' in log
    directory = tmp_path / 'work_dirs/dcgan-gdpp_digits'
    assert Image.open(directory / 'samples/iter_300.png').width > 400
    events = EventAccumulator(str(next(directory.glob('*/vis_data')))).Reload().Tags()
    assert 'loss_gdpp' in events['scalars'] and 'samples' in events['images']

    out = tmp_path / 'metrics.json'
    run_subprocess(
        sys.executable,
        ROOT / 'tools/test.py',
        config,
        directory / 'final.pth',
        '--out',
        out,
        cwd=tmp_path,
    )
    metrics = json.loads(out.read_text())
    assert metrics['classes/modes'] == 10 and metrics['classes/kl'] < 0.5


def test_invalid_input_exits_without_traceback(conditional_checkpoint, tmp_path):
    digits = 'mmgdpp::gdpp/dcgan-gdpp_digits.py'
    (tmp_path / 'bad.py').write_text('model = dict(')
    for arguments, message in [
        (['train', tmp_path / 'absent.py'], 'No config'),
        (['train', tmp_path / 'bad.py'], 'bad.py'),
        (['train', 'mmgdpp::gdpp/absent.py'], 'dcgan-gdpp_digits.py'),
        (['train', digits, '--data', tmp_path], '_folder.py'),
        (['train', digits, '--max-iters', 0], '--max-iters must be >= 1'),
        (['train', digits, '--cfg-options', 'width'], 'KEY=VALUE'),
        (['train', digits, '--work-dir', tmp_path, '--cfg-options', 'size=32'], 'has no setting'),
        (['test', digits, conditional_checkpoint], 'samples of shape [3, 16, 16]'),
        (['sample', tmp_path / 'absent.pth', '--out', 'a.png'], 'absent.pth is not a file'),
        (['sample', conditional_checkpoint, '--out', tmp_path / 'a.jpg'], 'a .png, .npy or'),
        (['sample', conditional_checkpoint, '--out', tmp_path / 'a.png', '-n', 10**7], 'Lower -n'),
        (
            ['sample', conditional_checkpoint, '--out', tmp_path / 'a.png', '--label', 'bats'],
            'cats, dogs, owls',
        ),
        (['report', tmp_path / 'absent', '--out', tmp_path / 'a.html'], 'absent does not exist'),
    ]:
        assert message in get_error_message(*arguments)
