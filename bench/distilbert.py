"""The peer: DistilBERT from strings to answers, on each runtime, with none of pyqa's code."""

import functools
import logging
import os

import numpy as np
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from pyqa.io.downloads import cache_folder

NAME = "distilbert/distilbert-base-cased-distilled-squad"
INPUTS = ["input_ids", "attention_mask"]
LONGEST_ANSWER = 30

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # or OpenVINO and NNCF report their use


class Peer:
    """`run` takes batches of inputs, and gives each one's start and end logits."""

    def __init__(self, run, batch_size):
        self.run, self.batch_size = run, batch_size
        self.tokenizer = AutoTokenizer.from_pretrained(NAME).backend_tokenizer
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


def pytorch(dtype):
    model = AutoModelForQuestionAnswering.from_pretrained(NAME, dtype=dtype).eval()

    @torch.inference_mode()
    def run(batches):
        for batch in batches:
            output = model(**{name: torch.from_numpy(array) for name, array in batch.items()})
            yield output.start_logits.float().numpy(), output.end_logits.float().numpy()

    return Peer(run, 8)


def onnx_runtime():
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    path = exported("int8.onnx")
    if not path.exists():
        fused = exported("fused.onnx")
        optimize_model(str(onnx_file()), "bert", 12, 768).save_model_to_file(str(fused))
        quantize_dynamic(fused, path, per_channel=True, extra_options={"DefaultTensorType": 1})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return Peer(lambda batches: (session.run(None, batch) for batch in batches), 1)


def openvino(calibration_pairs, hint, batch_size):
    """With the THROUGHPUT hint, each core works on its own batch."""
    import openvino as ov

    path = exported("int8.xml")
    if not path.exists():
        import nncf

        nncf.set_log_level(logging.ERROR)
        samples = nncf.Dataset([inputs([row]) for _, row in Peer(None, 1).rows(calibration_pairs)])
        model = nncf.quantize(
            ov.convert_model(onnx_file()),
            samples,
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(calibration_pairs),
        )
        ov.save_model(model, path)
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
    return Peer(run, batch_size)


def exported(name):
    folder = cache_folder() / "distilbert-peer"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


@functools.cache
def onnx_file():
    model = AutoModelForQuestionAnswering.from_pretrained(NAME).eval()
    mask = torch.ones(2, 16, dtype=torch.int64).tril(12)
    sizes = {0: "batch", 1: "tokens"}
    torch.onnx.export(
        model,
        (mask * 5, mask),
        exported("float.onnx"),
        input_names=INPUTS,
        output_names=["start", "end"],
        dynamic_axes=dict.fromkeys([*INPUTS, "start", "end"], sizes),
        dynamo=False,
    )
    return exported("float.onnx")
