"""The same as ``mmgdpp train``."""

import sys

from mmgdpp.cli import main

if __name__ == '__main__':
    main(['train', *sys.argv[1:]])
