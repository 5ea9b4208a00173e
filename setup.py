"""Packaging. The top-level ``configs`` directory is installed as ``mmgdpp/configs``."""

from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup
from setuptools.command.build_py import build_py

CONFIG_PACKAGES = find_namespace_packages('configs', exclude=['*__pycache__'])
# Where MIM looks for each file in the installed package.
MIM_FILES = {
    'model-index.yml': 'model-index.yml',
    'tools/train.py': '.mim/tools/train.py',
    'tools/test.py': '.mim/tools/test.py',
}


class BuildWithMimFiles(build_py):
    """Copy ``MIM_FILES`` into the built package, and include them in a source distribution."""

    def run(self) -> None:
        super().run()
        for source, destination in MIM_FILES.items():
            path = Path(self.build_lib, 'mmgdpp', destination)
            self.mkpath(str(path.parent))
            self.copy_file(source, str(path))

    def get_source_files(self) -> list[str]:
        return [*super().get_source_files(), *MIM_FILES]


setup(
    packages=find_packages(include=['mmgdpp*']) + [f'mmgdpp.configs.{n}' for n in CONFIG_PACKAGES],
    package_dir={'mmgdpp.configs': 'configs'},
    package_data={
        '': ['metafile.yml', 'README.md'],
        'mmgdpp': ['py.typed'],
        'mmgdpp.report': ['*.html'],
        'mmgdpp.visualization.diagnosis': ['*.html'],
    },
    cmdclass={'build_py': BuildWithMimFiles},
)
