"""What mmgdpp must know about a network class. Ours declare it; one table describes MMagic's."""

from dataclasses import dataclass

from torch import nn

from mmgdpp.errors import InputError


@dataclass(frozen=True)
class NetworkTraits:
    """The class attribute ``traits`` of a network. Layers are paths as in ``named_modules()``.

    Attributes:
        last_layer: The discriminator's layer whose input is φ, and which the LDA head replaces.
        standardized_feature_map: If GDPP on the input of ``last_layer`` reduces coverage, the
            layer whose standardized input the default form uses instead.
        is_capturable: For a model, whether its updates have the same operators and scalar
            arguments in every step, or in all steps of one ``get_step_kind()``.
        needs_graph_opt_in: For a capturable model, whether its graphs are untested on a GPU, and
            so require ``cuda_graph=True``.
        input_layer: The discriminator's layer whose input is augmented; by default the network.
        ignores_labels: For a model, whether its own losses are the same for any label, so that
            only GDPP on pretrained features can make it conditional.
        resolution_layers: The containers that hold layers for each resolution, under names and
            with shapes that do not depend on the image size. Fine-tuning to another size loads
            the layers that both networks have. Without any, it rejects that checkpoint.
        is_run_state: For a layer, whether it describes a run, so that fine-tuning resets it.
        has_clusters: For a generator, whether it applies ``encode_clusters`` to its noise, with its
            attribute ``num_clusters``.
        latent_layer: The generator's layer whose output is truncated, if not the noise.
        label_option: The network's option, true by default, that makes it require labels.
        penalties: The penalties that the discriminator's own model trains with, and LD-GAN omits.
        regularizer: For a layer or a forward pre-hook, the regularization that it applies.
        groups_samples: For a layer, whether it splits the batch into groups of ``group_size``.
    """

    last_layer: str | None = None
    standardized_feature_map: str | None = None
    is_capturable: bool = False
    needs_graph_opt_in: bool = False
    input_layer: str = ''
    ignores_labels: bool = False
    resolution_layers: tuple[str, ...] = ()
    is_run_state: bool = False
    has_clusters: bool = False
    latent_layer: str | None = None
    label_option: str | None = None
    penalties: tuple[str, ...] = ()
    regularizer: str | None = None
    groups_samples: bool = False


GRADIENT_PENALTY, R1, PATH_LENGTH = 'gradient penalty', 'R1 penalty', 'path length penalty'

# MMagic's classes and torch's layers. By class name, because this package does not import MMagic.
MMAGIC_TRAITS = {
    'BigGANDeepDiscriminator': NetworkTraits('decision'),
    'BigGANDiscriminator': NetworkTraits('decision'),
    'DCGANDiscriminator': NetworkTraits('output_layer'),
    'LSGANDiscriminator': NetworkTraits('decision'),
    'PGGANDiscriminator': NetworkTraits(
        'decision.linear1',
        penalties=(GRADIENT_PENALTY, 'drift penalty'),
        resolution_layers=('conv_blocks', 'fromrgb_layers'),
    ),
    'ProjDiscriminator': NetworkTraits('decision'),
    'StyleGAN1Discriminator': NetworkTraits('final_linear.0', penalties=(R1,)),
    'StyleGAN2Discriminator': NetworkTraits('final_linear.1', penalties=(R1, PATH_LENGTH)),
    'WGANGPDiscriminator': NetworkTraits(
        'decision.linear', 'decision', penalties=(GRADIENT_PENALTY,)
    ),
    'MSStyleGANv2Generator': NetworkTraits(latent_layer='style_mapping'),
    'PGGANGenerator': NetworkTraits(
        latent_layer='noise2feat', resolution_layers=('conv_blocks', 'torgb_layers')
    ),
    'SNGANGenerator': NetworkTraits(label_option='use_cbn'),
    'StyleGAN1Generator': NetworkTraits(latent_layer='style_mapping'),
    'StyleGAN2Generator': NetworkTraits(latent_layer='style_mapping'),
    'StyleGAN3Generator': NetworkTraits(latent_layer='style_mapping'),
    **dict.fromkeys(
        ('DCGAN', 'GGAN', 'LSGAN', 'ProgressiveGrowingGAN', 'WGANGP'),
        NetworkTraits(is_capturable=True),
    ),
    **dict.fromkeys(
        ('BigGAN', 'SAGAN'), NetworkTraits(is_capturable=True, needs_graph_opt_in=True)
    ),
    'StyleGAN1': NetworkTraits(is_capturable=False),  # It mixes styles on the host.
    'ADAAug': NetworkTraits(is_run_state=True),
    '_BatchNorm': NetworkTraits(regularizer='BatchNorm'),
    '_InstanceNorm': NetworkTraits(regularizer='InstanceNorm'),
    'EqualizedLR': NetworkTraits(regularizer='equalized learning rate'),
    'GroupNorm': NetworkTraits(regularizer='GroupNorm'),
    'LayerNorm': NetworkTraits(regularizer='LayerNorm'),
    'PixelNorm': NetworkTraits(regularizer='pixel normalization'),
    **dict.fromkeys(
        ('_SpectralNorm', 'SpectralNorm'), NetworkTraits(regularizer='spectral normalization')
    ),
    **dict.fromkeys(
        ('MiniBatchStddevLayer', 'ModMBStddevLayer'),
        NetworkTraits(regularizer='minibatch standard deviation', groups_samples=True),
    ),
}


def get_traits(network: object) -> NetworkTraits:
    """Return the traits of a class or an instance: those of its nearest base class that has any."""
    for cls in (network if isinstance(network, type) else type(network)).__mro__:
        traits = vars(cls).get('traits') or MMAGIC_TRAITS.get(cls.__name__)
        if isinstance(traits, NetworkTraits):
            return traits
    return NetworkTraits()


def resolve_layer(network: nn.Module, layer: str | None = None) -> str:
    """Return the validated path ``layer``, by default that of the last layer of ``network``.

    Raises:
        InputError: If the layer does not exist, or ``network`` has no default.
    """
    if layer is None:
        layer = get_traits(network).last_layer
    candidates = [
        name
        for name, module in network.named_modules()
        if name and not isinstance(module, nn.ModuleList | nn.ModuleDict)
    ]
    if layer is None or layer not in candidates:
        problem = 'no known last layer' if layer is None else f'no layer {layer!r}'
        raise InputError(
            f'{type(network).__name__} has {problem}. Set layer= to one of these, '
            f'usually the last: {", ".join(candidates)}'
        )
    return layer
