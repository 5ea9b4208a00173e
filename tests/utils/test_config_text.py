from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.utils.config_text import format_config

KEYS = st.sampled_from(['lr', 'lambda', '16', 4, 'a b', 'ｌｒ'])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=60),
    lambda items: st.lists(items) | st.lists(items).map(tuple) | st.dictionaries(KEYS, items),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(['model', 'size']), VALUES))
def test_formatted_config_evaluates_to_original(config):
    exec(format_config(config), {}, namespace := {})
    assert namespace == config
