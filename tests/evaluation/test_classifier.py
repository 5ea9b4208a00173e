import torch

from mmgdpp.evaluation import classifier
from mmgdpp.evaluation.classifier import HeldOutAccuracy as Accuracy


def test_concurrent_runs_share_cached_classifier(tmp_path, monkeypatch):
    monkeypatch.setenv('MMGDPP_CACHE', str(tmp_path))
    arguments = torch.randint(256, (20, 1, 8, 8), dtype=torch.uint8), torch.arange(20) % 2, 'cpu'
    first_result = []

    def train_after_another_run(network, *_):
        monkeypatch.setattr(classifier, '_train_classifier', lambda *_: Accuracy(0.25, False))
        first_result.extend(classifier.load_or_train_classifier(*arguments))
        torch.nn.init.normal_(network.head.weight)
        return Accuracy(0.75, True)

    monkeypatch.setattr(classifier, '_train_classifier', train_after_another_run)
    network, accuracy = classifier.load_or_train_classifier(*arguments)
    assert accuracy == first_result[1] == Accuracy(0.25, False)
    assert torch.equal(network.head.weight, first_result[0].head.weight)
