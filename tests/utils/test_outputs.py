import pytest

from mmgdpp.errors import InputError
from mmgdpp.utils.outputs import check_output_path


@pytest.fixture
def root(tmp_path):
    for name in ('data/cats', 'elsewhere', 'data2'):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / 'link').symlink_to(tmp_path / 'data/cats')
    (tmp_path / 'data/dogs').symlink_to(tmp_path / 'elsewhere')
    return tmp_path


@pytest.mark.parametrize(
    'name', ['data', 'data/new/a.png', 'data2/../data/a.png', 'link/a.png', 'data/dogs/a.png']
)
def test_path_inside_input_is_rejected(name, root):
    with pytest.raises(InputError, match='would write into the input'):
        check_output_path(root / name, [root / 'missing', root / 'data'])


@pytest.mark.parametrize('name', ['data2/a.png', 'data.png', 'data/../a.png'])
def test_path_outside_input_is_accepted(name, root):
    assert check_output_path(root / name, [root / 'data']) is None
