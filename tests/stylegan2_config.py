"""A small version of the shipped StyleGAN2 config, with short regularizer intervals."""

from helpers import NO_DOWNLOAD, NO_VALIDATION, QUIET_OPTIONS

from mmgdpp import plugin

_OPTIONS = {
    'size': 8,
    'width': 2,
    'model.loss_config.r1_interval': 3,
    'model.loss_config.g_reg_interval': 2,
    'train_dataloader.batch_size': 4,
    'train_dataloader.num_workers': 0,
    **NO_DOWNLOAD,
    **NO_VALIDATION,
    **QUIET_OPTIONS,
}


def build_stylegan2_config(data, options):
    cfg = plugin.load_config('mmgdpp::gdpp/stylegan2-gdpp_folder.py', _OPTIONS, str(data))
    cfg.merge_from_dict(options)
    return cfg
