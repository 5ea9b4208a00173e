"""LD-GAN (Sun et al. 2017): the incremental LDA, its head, objectives and update schemes."""
