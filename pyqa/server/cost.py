"""How much work a request is, which its size alone does not say."""

from pyqa.server.schemas import USUAL_WINDOW, Parameters, PipelineRequest, Request

_COST_OF_A_WINDOW, _USUAL_ANSWER_WORDS = 50, 30
_NO_PARAMETERS = Parameters()


def cost_of(request: Request) -> int:
    """The most words that the model could read, since a word may be a single character.

    The question is read again for every window of every document.
    """
    given = (isinstance(request, PipelineRequest) and request.parameters) or _NO_PARAMETERS
    window, total = given.max_seq_len or USUAL_WINDOW, 0
    for question, documents in request.pairs():
        step = window - window // 4
        if given.doc_stride is not None:  # A transformer's window also holds the question.
            asked = min(len(question) // 2, given.max_question_len or window)
            step = max(1, window - given.doc_stride - asked)
        for text in documents:
            windows = 1 + max(0, len(text) - window + step - 1) // step
            total += windows * (len(question) + min(len(text), window) + _COST_OF_A_WINDOW)
    return total * max(1, (given.max_answer_len or 0) // _USUAL_ANSWER_WORDS)
