"""What an ``LDGAN`` keeps, omits and rejects of the MMagic config that it inherits from."""

from collections.abc import Iterable, Mapping

from torch import nn

from mmgdpp.errors import InputError

_GRADIENT_PENALTY, _R1, _PATH_LENGTH = 'gradient penalty', 'R1 penalty', 'path length penalty'
_CONDITIONAL_NORM_GENERATORS = ('SAGANGenerator', 'SNGANGenerator')

# The penalties that MMagic trains each discriminator class with. They need a scalar score.
_PENALTIES_BY_DISCRIMINATOR = {
    'PGGANDiscriminator': (_GRADIENT_PENALTY, 'drift penalty'),
    'StyleGAN1Discriminator': (_R1,),
    'StyleGAN2Discriminator': (_R1, _PATH_LENGTH),
    'WGANGPDiscriminator': (_GRADIENT_PENALTY,),
}
_PENALTY_BY_LOSS_OPTION = {
    **dict.fromkeys(('gp_loss_weight', 'gp_norm_mode'), _GRADIENT_PENALTY),
    **dict.fromkeys(
        ('norm_mode', 'r1_interval', 'r1_loss_weight', 'r1_use_apex_amp', 'scale_r1_loss'), _R1
    ),
    **dict.fromkeys(
        ('g_reg_interval', 'g_reg_use_apex_amp', 'g_reg_weight', 'pl_batch_shrink'), _PATH_LENGTH
    ),
}
# Regularizers that are part of a network, by the class of a layer or of its forward pre-hook.
_REGULARIZER_BY_CLASS = {
    '_BatchNorm': 'BatchNorm',
    '_InstanceNorm': 'InstanceNorm',
    '_SpectralNorm': 'spectral normalization',
    'EqualizedLR': 'equalized learning rate',
    'GroupNorm': 'GroupNorm',
    'LayerNorm': 'LayerNorm',
    'MiniBatchStddevLayer': 'minibatch standard deviation',
    'ModMBStddevLayer': 'minibatch standard deviation',
    'PixelNorm': 'pixel normalization',
    'SpectralNorm': 'spectral normalization',
}


def check_networks_take_no_labels(generator: dict, discriminator: dict | nn.Module | None) -> None:
    """Raise ``InputError`` if the config of either network has its own class conditioning."""
    keys = [
        f'model.{name}.num_classes'
        for name, network in (('generator', generator), ('discriminator', discriminator))
        if isinstance(network, Mapping) and network.get('num_classes')
    ]
    if generator.get('type') in _CONDITIONAL_NORM_GENERATORS and generator.get('use_cbn', True):
        keys.append('model.generator.use_cbn')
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
    for class_name in _list_class_names([discriminator]):
        penalties.update(_PENALTIES_BY_DISCRIMINATOR.get(class_name, ()))
    return sorted(penalties, key=str.lower)


def list_network_regularizers(network: nn.Module) -> list[str]:
    """Return the regularizers that act in the forward pass of ``network``, under any loss."""
    modules = list(network.modules())
    hooks = [hook for module in modules for hook in module._forward_pre_hooks.values()]
    class_names = _list_class_names([*modules, *hooks]) & _REGULARIZER_BY_CLASS.keys()
    regularizers = {_REGULARIZER_BY_CLASS[class_name] for class_name in class_names}
    if getattr(network, 'mix_prob', 0):
        regularizers.add('style mixing')
    return sorted(regularizers, key=str.lower)


def _list_class_names(objects: Iterable[object]) -> set[str]:
    return {cls.__name__ for instance in objects for cls in type(instance).__mro__}
