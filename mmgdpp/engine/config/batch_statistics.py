"""Choose the BatchNorm statistics of a conditional LD-GAN's discriminator."""

from mmagic.registry import MODELS

from mmgdpp.engine.config.class_names import needs_class_names
from mmgdpp.models.gans.ldgan import LDGAN
from mmgdpp.utils.components import has_subclass_type
from mmgdpp.utils.nested import get_nested

_KEY = 'shared_batch_norm'


def resolve_batch_statistics(model_cfg: dict, checkpoint: dict | None) -> None:
    """Replace ``shared_batch_norm='auto'`` in place. A resumed run keeps what it trained with.

    Args:
        model_cfg: The resolved config of the model.
        checkpoint: That of the resumed run, or None. Its config gets the value too, if it has none.
    """
    if not (needs_class_names(model_cfg) and has_subclass_type(model_cfg, MODELS, LDGAN)):
        return
    value: bool | str = 'matched'
    if checkpoint and (stored_model := get_nested(checkpoint, 'config.model')):
        if stored_model.get(_KEY, 'auto') == 'auto':
            # Releases 0.4 and 0.5 shared the statistics. Earlier ones stored no ``dataset``.
            stored_model[_KEY] = 'dataset' in checkpoint
        value = stored_model[_KEY]
    if model_cfg.get(_KEY, 'auto') == 'auto':
        model_cfg[_KEY] = value
