"""The peers: transformers from strings to answers, on each runtime, with none of pyqa's code."""

import functools
import logging
import os
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer

from pyqa.io.downloads import cache_folder

INPUTS = ["input_ids", "attention_mask"]
LONGEST_ANSWER = 30

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # or OpenVINO and NNCF report their use


class Model(NamedTuple):
    """One whose span head is not trained does a trained one's work, but its answers are noise."""

    name: str
    checkpoint: str
    is_trained: bool

    def load(self, dtype=torch.float32):
        torch.manual_seed(0)  # for an untrained head
        return AutoModelForQuestionAnswering.from_pretrained(self.checkpoint, dtype=dtype).eval()

    def exported(self, file):
        folder = cache_folder() / f"{self.name.lower()}-peer"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / file


MODELS = [
    Model("DistilBERT", "distilbert/distilbert-base-cased-distilled-squad", is_trained=True),
    Model("MiniLM-L6", "sentence-transformers/all-MiniLM-L6-v2", is_trained=False),
]


class Peer:
    """`run` takes batches of inputs, and gives each one's start and end logits."""

    def __init__(self, model, run, batch_size):
        self.run, self.batch_size = run, batch_size
        self.tokenizer = AutoTokenizer.from_pretrained(model.checkpoint).backend_tokenizer
        self.tokenizer.no_padding()  # MiniLM's would pad every row to 128 tokens.
        self.tokenizer.enable_truncation(384, stride=128, strategy="only_second")

    def rows(self, pairs):
        encoded = self.tokenizer.encode_batch(pairs)
        return [
            (at, row) for at, first in enumerate(encoded) for row in (first, *first.overflowing)
        ]

    def __call__(self, pairs):
        rows = sorted(self.rows(pairs), key=lambda row: -len(row[1]))
        groups = [rows[at : at + self.batch_size] for at in range(0, len(rows), self.batch_size)]
        best = [(-np.inf, "")] * len(pairs)
        batches = [inputs([row for _, row in group]) for group in groups]
        for group, logits in zip(groups, self.run(batches), strict=True):
            for (at, row), start, end in zip(group, *logits, strict=True):
                best[at] = max(best[at], best_span(row, start, end, pairs[at][1]))
        return [text for _, text in best]


def inputs(rows):
    ids = np.zeros((len(rows), len(rows[0])), np.int64)
    for padded, row in zip(ids, rows, strict=True):
        padded[: len(row)] = row.ids
    return dict(zip(INPUTS, (ids, (ids != 0).astype(np.int64)), strict=True))


def best_span(row, start, end, context):
    first, last = row.sequence_ids.index(1), len(row) - 1
    ends = np.concatenate([end[first:last], np.full(LONGEST_ANSWER - 1, -np.inf)])
    scores = start[first:last, None] + np.lib.stride_tricks.sliding_window_view(
        ends, LONGEST_ANSWER
    )
    begin, extra = np.unravel_index(scores.argmax(), scores.shape)
    offsets = row.offsets[first + begin :]
    return scores[begin, extra], context[offsets[0][0] : offsets[extra][1]]


def pytorch(model, dtype):
    network = model.load(dtype)

    @torch.inference_mode()
    def run(batches):
        for batch in batches:
            output = network(**{name: torch.from_numpy(array) for name, array in batch.items()})
            yield output.start_logits.float().numpy(), output.end_logits.float().numpy()

    return Peer(model, run, 8)


def onnx_runtime(model):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    path = model.exported("int8.onnx")
    if not path.exists():
        fused, config = model.exported("fused.onnx"), AutoConfig.from_pretrained(model.checkpoint)
        sizes = config.num_attention_heads, config.hidden_size
        optimize_model(str(onnx_file(model)), "bert", *sizes).save_model_to_file(str(fused))
        quantize_dynamic(fused, path, per_channel=True, extra_options={"DefaultTensorType": 1})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return Peer(model, lambda batches: (session.run(None, batch) for batch in batches), 1)


def openvino(model, calibration_pairs, hint, batch_size):
    """With the THROUGHPUT hint, each core works on its own batch."""
    import openvino as ov

    path = model.exported("int8.xml")
    if not path.exists():
        import nncf

        nncf.set_log_level(logging.ERROR)
        rows = Peer(model, None, 1).rows(calibration_pairs)
        quantised = nncf.quantize(
            ov.convert_model(onnx_file(model)),
            nncf.Dataset([inputs([row]) for _, row in rows]),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(calibration_pairs),
        )
        ov.save_model(quantised, path)
    # Held to AVX2, OpenVINO would still choose bfloat16 for this processor, and find no kernels.
    floats = {"INFERENCE_PRECISION_HINT": "f32"} if "ONEDNN_MAX_CPU_ISA" in os.environ else {}
    compiled = ov.Core().compile_model(path, "CPU", {"PERFORMANCE_HINT": hint} | floats)
    queue = ov.AsyncInferQueue(compiled)

    def keep(request, place):
        results, at = place
        results[at] = [tensor.data.copy() for tensor in request.output_tensors]

    def run(batches):
        if hint == "LATENCY":
            return [compiled(batch).to_tuple() for batch in batches]
        results = [None] * len(batches)
        for at, batch in enumerate(batches):
            queue.start_async(batch, (results, at))
        queue.wait_all()
        return results

    queue.set_callback(keep)
    return Peer(model, run, batch_size)


@functools.cache
def onnx_file(model):
    path = model.exported("float.onnx")
    mask = torch.ones(2, 16, dtype=torch.int64).tril(12)
    sizes = {0: "batch", 1: "tokens"}
    torch.onnx.export(
        model.load(),
        (mask * 5, mask),
        path,
        input_names=INPUTS,
        output_names=["start", "end"],
        dynamic_axes=dict.fromkeys([*INPUTS, "start", "end"], sizes),
        dynamo=False,
    )
    return path
