"""Override of MMagic's ``ProgressiveGrowingGAN``, with the same state dict."""

from typing import Any

from mmagic.models.editors import pggan
from mmagic.structures import DataSample
from mmengine import MessageHub
from mmengine.optim import OptimWrapper, OptimWrapperDict
from torch import Tensor, nn

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.module_state import freeze_parameters
from mmgdpp.datasets.base import Batch
from mmgdpp.models.gans.growth_schedule import GrowthSchedule, KimgsPerScale, sort_scales
from mmgdpp.models.gans.progressive_gan import ProgressiveGrowth
from mmgdpp.utils.model_wrappers import unwrap_module


@register_override
class ProgressiveGrowingGAN(ProgressiveGrowth, pggan.ProgressiveGrowingGAN):
    """PGGAN that continues the fade-in on resume and accepts scales in any key order.

    Args:
        nkimgs_per_scale: Thousands of images to train on at each resolution. Scales above the
            generator's ``out_scale`` are dropped, so one schedule applies to every image size.
        **kwargs: As for MMagic's ``ProgressiveGrowingGAN``.
    """

    def __init__(
        self,
        generator: dict | nn.Module,
        discriminator: dict | nn.Module | None,
        data_preprocessor: dict | nn.Module | None,
        nkimgs_per_scale: KimgsPerScale,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        kimgs = sort_scales(nkimgs_per_scale)
        super().__init__(generator, discriminator, data_preprocessor, kimgs, *args, **kwargs)
        self.growth_schedule = GrowthSchedule(kimgs, self._get_max_scale(), self.transition_kimgs)
        self.scales = self.growth_schedule.scales
        self._curr_scale_int.fill_(self.scales[-1][0])
        self._interpolation_options = self.interp_real_to.keywords

    def _get_max_scale(self) -> int:
        return self.generator.out_scale

    def train_step(
        self, data: Batch | dict, optim_wrapper: OptimWrapperDict
    ) -> dict[str, Tensor | float]:
        """Run MMagic's updates, without reading the growth buffers from the device."""
        data_samples = self.data_preprocessor(data, True)['data_samples']
        real = data_samples.gt_img
        growth_log_vars = self.advance_growth(len(real))
        self.curr_scale = (self._training_scale, self._training_scale)
        real = self.resize_real_images(real)

        optimizer = self.get_optim_wrapper(optim_wrapper, 'discriminator')
        with optimizer.optim_context(self.discriminator):
            log_vars = self.train_discriminator(real, data_samples, optimizer)
        step = MessageHub.get_current_instance().get_info('iter') + 1
        steps_per_round = self.discriminator_steps * optimizer._accumulative_counts
        if step % steps_per_round == 0:
            optimizer = self.get_optim_wrapper(optim_wrapper, 'generator')
            log_vars |= self._update_generator(real, data_samples, optimizer)
            if self.with_ema_gen:
                self._update_average(has_started=step >= self.ema_start * steps_per_round)
        return log_vars | growth_log_vars

    def _update_generator(
        self, real: Tensor, data_samples: DataSample, optimizer: OptimWrapper
    ) -> dict[str, Tensor]:
        pass_count = self.generator_steps * optimizer._accumulative_counts
        optimizer.initialize_count_status(self.generator, 0, pass_count)
        logs = []
        with freeze_parameters(self.discriminator):
            for _ in range(pass_count):
                with optimizer.optim_context(self.generator):
                    logs.append(self.train_generator(real, data_samples, optimizer))
        return {name: value for name, value in self.gather_log_vars(logs).items() if name != 'loss'}

    def _update_average(self, has_started: bool) -> None:
        generator = unwrap_module(self.generator)
        if not has_started:
            self.generator_ema.sync_parameters(generator)
            return
        self.generator_ema.update_parameters(generator)
        if not self.generator_ema.update_buffers:
            self.generator_ema.sync_buffers(generator)
