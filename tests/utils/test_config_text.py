from hypothesis import example, given, settings
from hypothesis import strategies as st
from mmengine import Config

from mmgdpp.utils.config_text import format_config

TEMPLATES = ["{{'$HOME:x'}}", '{{$UNSET:}}', '{{ fileDirname }}', '\\{{{_base_.size}}']
TEXTS = st.text(max_size=60) | st.sampled_from(TEMPLATES)
KEYS = st.sampled_from(['lr', 'lambda', '16', 4, "a 'b", 'ｌｒ', TEMPLATES[0]])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda items: st.lists(items) | st.lists(items).map(tuple) | st.dictionaries(KEYS, items),
    max_leaves=12,
)


@settings(max_examples=50)
@given(st.dictionaries(st.sampled_from(['model', 'size']), VALUES))
@example({'model': {'class_names': TEMPLATES, 'clip': float('inf')}, 'size': 'long text ' * 30})
def test_formatted_config_loads_as_original(config):
    assert Config.fromstring(format_config(config), '.py').to_dict() == config
