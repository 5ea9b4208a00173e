"""The GAN of gdpp_ring.py as a Lightning module. Needs ``pip install lightning``."""

import lightning
import torch
import torch.nn.functional as F
from gdpp_ring import (
    BATCH_SIZE,
    NOISE_SIZE,
    build_mlp,
    parse_arguments,
    print_coverage,
    sample_ring,
)
from torch import Tensor, nn

from mmgdpp import GDPPRegularizer


class RingGAN(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.generator = build_mlp(NOISE_SIZE, 2, nn.Tanh())
        self.discriminator = build_mlp(2, 1, nn.SiLU())
        self.regularizer = GDPPRegularizer()  # As a submodule, it is saved in each checkpoint.

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(self.generator.parameters(), 1e-3, (0.5, 0.999)),
            torch.optim.Adam(self.discriminator.parameters(), 4e-3, (0.5, 0.999)),
        ]

    def training_step(self, real: Tensor) -> None:
        generator_optimizer, discriminator_optimizer = self.optimizers()
        noise = torch.randn(len(real), NOISE_SIZE, device=self.device)

        with self.toggled_optimizer(discriminator_optimizer):
            fake_logits = self.discriminator(self.generator(noise))
            loss = (F.softplus(-self.discriminator(real)) + F.softplus(fake_logits)).mean()
            self.update_network(discriminator_optimizer, loss)

        with self.toggled_optimizer(generator_optimizer):
            extract_features, classify = self.discriminator[:-1], self.discriminator[-1]
            fake_features = extract_features(self.generator(noise))
            loss = F.softplus(-classify(fake_features)).mean()
            loss = loss + self.regularizer(
                fake_features,
                extract_features(real),
                main_loss=loss,
                parameters=self.generator.parameters(),
                scaler=getattr(self.trainer.precision_plugin, 'scaler', None),
            )
            self.update_network(generator_optimizer, loss)

    def update_network(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()


if __name__ == '__main__':
    args = parse_arguments()
    lightning.seed_everything(args.seed)
    model = RingGAN()
    batches = sample_ring(args.steps * BATCH_SIZE).view(args.steps, BATCH_SIZE, 2)
    trainer = lightning.Trainer(max_epochs=1, devices=1, logger=False, enable_checkpointing=False)
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None))
    print_coverage(model.generator.cpu())
