"""Turns a reader trained on SQuAD alone into the start of the everyday training.

python recipe/start.py READER ACCURATE OUT

It gains the parts that read layout and reread the question, at first with no effect, and takes the
word table of the folder ACCURATE, so that the bundled readers can share one.
"""

import sys
from pathlib import Path

import torch

from pyqa.nn.model import Model
from pyqa.nn.saving import load_model, save_model

reader, accurate, out = map(Path, sys.argv[1:])
old = load_model(reader)
torch.manual_seed(0)
model = Model(old.config.model_copy(update={"layout": True, "rereading": True}), old.vocabulary)
model.load_state_dict(old.state_dict(), strict=False)
model.words = load_model(accurate).words
with torch.no_grad():
    model.network.layout.weight.zero_()
    model.network.rereading.mix.weight *= 0.1
out.mkdir(parents=True)
save_model(model, out)
