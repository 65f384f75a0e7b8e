"""What take_rows computes."""

from torch import Tensor
from torch.nn.functional import embedding


def take_rows(table: Tensor, numbers: Tensor) -> Tensor:
    # On a GPU, index_select's gradient would be summed in a different order each time.
    return embedding(numbers, table)
