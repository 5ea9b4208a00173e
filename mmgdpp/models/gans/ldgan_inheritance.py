"""What an ``LDGAN`` keeps, omits and rejects of the MMagic config that it inherits from."""

from collections.abc import Mapping

from mmagic.registry import MODELS
from torch import nn

from mmgdpp.core.network_traits import GRADIENT_PENALTY, PATH_LENGTH, R1, get_traits
from mmgdpp.errors import InputError
from mmgdpp.utils.components import find_class

_PENALTY_BY_LOSS_OPTION = {
    **dict.fromkeys(('gp_loss_weight', 'gp_norm_mode'), GRADIENT_PENALTY),
    **dict.fromkeys(
        ('norm_mode', 'r1_interval', 'r1_loss_weight', 'r1_use_apex_amp', 'scale_r1_loss'), R1
    ),
    **dict.fromkeys(
        ('g_reg_interval', 'g_reg_use_apex_amp', 'g_reg_weight', 'pl_batch_shrink'), PATH_LENGTH
    ),
}


def check_networks_take_no_labels(generator: dict, discriminator: dict | nn.Module | None) -> None:
    """Raise ``InputError`` if the config of either network has its own class conditioning."""
    keys = [
        f'model.{name}.num_classes'
        for name, network in (('generator', generator), ('discriminator', discriminator))
        if isinstance(network, Mapping) and network.get('num_classes')
    ]
    option = get_traits(find_class(generator, MODELS)).label_option
    if option and generator.get(option, True):
        keys.append(f'model.generator.{option}')
    if keys:
        raise InputError(
            f'LDGAN cannot use networks that are conditioned by {" and ".join(keys)}: its '
            'discriminator takes no labels, because the LDA head separates the classes, and its '
            "generator receives the label in its noise. Keep the config's own model.type, or "
            'start from ldgan/ldgan-cond_folder.py.'
        )


def check_inherited_options(discriminator: nn.Module, loss_config: Mapping[str, object]) -> None:
    """Raise ``InputError`` for ADA, and for a loss option that is not an inherited penalty's."""
    if getattr(discriminator, 'with_ada', False):
        raise InputError(
            "LDGAN cannot use ADA, which adapts to the sign of the discriminator's score: the LDA "
            'head outputs features instead. Set model.discriminator.data_aug=None.'
        )
    for option in loss_config:
        if option not in _PENALTY_BY_LOSS_OPTION:
            raise InputError(f'LDGAN does not read model.loss_config.{option}. Remove that key.')


def list_omitted_penalties(
    discriminator: nn.Module, loss_config: Mapping[str, object]
) -> list[str]:
    """Return the penalties that the parent config's model applies and an ``LDGAN`` does not."""
    penalties = {_PENALTY_BY_LOSS_OPTION[option] for option in loss_config}
    return sorted(penalties.union(get_traits(discriminator).penalties), key=str.lower)


def list_network_regularizers(network: nn.Module) -> list[str]:
    """Return the regularizers that act in the forward pass of ``network``, under any loss."""
    modules = list(network.modules())
    hooks = [hook for module in modules for hook in module._forward_pre_hooks.values()]
    regularizers = {name for part in (*modules, *hooks) if (name := get_traits(part).regularizer)}
    if getattr(network, 'mix_prob', 0):
        regularizers.add('style mixing')
    return sorted(regularizers, key=str.lower)
