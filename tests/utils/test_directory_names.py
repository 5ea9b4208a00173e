from hypothesis import example, given
from hypothesis import strategies as st

from mmgdpp.utils.directory_names import build_directory_names


@given(st.lists(st.text('aA_1./\\\0é', max_size=3), max_size=8))
@example(['é' * 300, 'é' * 301, 'a', 'a_4', 'A'])
def test_directory_names_are_distinct_path_components(class_names):
    names = build_directory_names(class_names)
    assert len({name.casefold() for name in names}) == len(class_names)
    for name in names:
        assert name[0] != '.' and not set(name) & set('/\\\0') and len(name.encode()) < 256
