"""Real ONNX models, with feeds. They are downloaded or exported into a folder, once."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

MINILM = "Xenova/all-MiniLM-L6-v2"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@dataclass
class Model:
    path: Path
    feeds: dict


def minilm(tokens, quantized=False):
    path = hf_hub_download(MINILM, "onnx/model_quantized.onnx" if quantized else "onnx/model.onnx")
    ids = np.random.default_rng(tokens).integers(1000, 20000, (1, tokens))
    ids[0, 0], ids[0, -1] = 101, 102
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return Model(Path(path), feeds)


def piper(phonemes=40):
    ids = np.zeros((1, 2 * phonemes + 1), np.int64)
    ids[0, 1::2] = np.random.default_rng(0).integers(14, 60, phonemes)
    without_noise = np.float32([0, 1, 0])
    feeds = {"input": ids, "input_lengths": np.int64([ids.size]), "scales": without_noise}
    return Model(Path(hf_hub_download("rhasspy/piper-voices", VOICE)), feeds)


def exported(folder, name, make, feeds, **options):
    """What torch.onnx.export writes for the module that `make` gives."""
    path = Path(folder, name, "model.onnx")
    if not path.exists():
        import torch

        torch.manual_seed(0)
        unfinished = path.parent.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        example = tuple(torch.from_numpy(feed) for feed in feeds.values())
        torch.onnx.export(
            make().eval(), example, unfinished / path.name, input_names=list(feeds), verbose=False, **options
        )
        unfinished.rename(path.parent)
    return Model(path, feeds)


def image():
    return {"pixels": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}


def resnet18(folder):
    """With random weights and statistics."""

    def make():
        import torch
        from transformers import ResNetConfig, ResNetForImageClassification

        sizes = [64, 128, 256, 512]
        config = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=sizes, num_labels=1000)
        model = ResNetForImageClassification(config)
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                torch.nn.init.kaiming_normal_(layer.weight)
        for name, buffer in model.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                buffer.add_(torch.rand_like(buffer) / 4)
        return model

    return exported(folder, "resnet18", make, image())


def vit(folder):
    """ViT-Tiny, with random weights."""

    def make():
        from transformers import ViTConfig, ViTForImageClassification

        config = ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768, num_labels=1000)
        return ViTForImageClassification(config)

    return exported(folder, "vit", make, image())


def gpt2_feeds(past):
    random = np.random.default_rng(past)
    caches = {f"past_{i}": random.standard_normal((1, 12, past, 64), np.float32) for i in range(12)}
    return {"input_ids": np.int64([[464]]), **caches}


def distilgpt2(folder, past=32):
    """One token, after `past` others whose keys and values are fed."""
    import torch

    def make():
        from transformers import AutoModelForCausalLM, DynamicCache

        class WithCache(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

            def forward(self, input_ids, *past):
                cache = DynamicCache(config=self.model.config)
                for layer in range(len(past) // 2):
                    cache.update(past[2 * layer], past[2 * layer + 1], layer)
                result = self.model(input_ids, past_key_values=cache, use_cache=True)
                return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

        return WithCache()

    growing = tuple({2: torch.export.Dim.DYNAMIC} for _ in range(12))
    path = exported(folder, "distilgpt2", make, gpt2_feeds(8), dynamic_shapes=({}, growing)).path
    return Model(path, gpt2_feeds(past))
