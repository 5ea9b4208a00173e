"""Run ``mmgdpp test`` with the arguments of this script."""

import sys

from mmgdpp.cli import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
