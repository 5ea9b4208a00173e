"""Kill a run with SIGKILL at 20 random times, and compare the result with an uninterrupted run.

    PYTHONPATH=tests python tests/scripts/kill_and_resume.py EMPTY_DIRECTORY [KIND]

The default model is a growing PGGAN with the LDA head, balancing and GDPP. It writes a
checkpoint on every step and keeps one, so that many kills land inside a write.
"""

import multiprocessing
import random
import sys
import time
from pathlib import Path

import helpers
import torch
from sample_data import write_photos

from mmgdpp.utils.work_dir import list_periodic_checkpoints

KILL_COUNT = 20
OPTIONS = {
    'train_cfg.max_iters': 120,
    'default_hooks.checkpoint': {'interval': 1, 'max_keep_ckpts': 1},
}
SLOW_GROWTH = {
    'model.nkimgs_per_scale': {'4': 0.08, '8': 0.16, '16': 1},
    'model.transition_kimgs': 0.12,
}


def train(kind, root, name):
    torch.set_num_threads(1)
    options = OPTIONS | (SLOW_GROWTH if 'pggan' in kind else {})
    helpers.train_model(kind, root / 'photos', root / name, options, resume=True)


def main(root, kind='ldgan-pggan'):
    root, work_dir = Path(root), Path(root, 'killed')
    write_photos(root / 'photos')
    train(kind, root, 'reference')
    context = multiprocessing.get_context('fork')  # The children inherit every imported module.
    rng = random.Random(0)
    for _ in range(KILL_COUNT):
        before = list_periodic_checkpoints(work_dir)[-1:]
        process = context.Process(target=train, args=(kind, root, 'killed'))
        process.start()
        # Most kills wait for a step to finish; the rest land in the start-up.
        if rng.random() < 0.85:
            while process.is_alive() and list_periodic_checkpoints(work_dir)[-1:] == before:
                time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.join()
        assert process.exitcode == -9, f'the run ended by itself, with {process.exitcode}'
        print('killed with', *(path.name for path in sorted(work_dir.glob('*iter_*'))))
    train(kind, root, 'killed')
    changed = helpers.find_mismatched_keys(
        helpers.load_final_checkpoint(root / 'reference'), helpers.load_final_checkpoint(work_dir)
    )
    assert not changed, changed
    print(f'identical after {KILL_COUNT} kills')


if __name__ == '__main__':
    main(*sys.argv[1:])
