import server

from paceline import Metric, Step, workload

PROMPT = "the quick brown fox jumps over the lazy dog"


@workload(work=9, unit="tokens")
def chat():
    model = server.Model()

    def recall(tokens):
        right = sum(got == wanted for got, wanted in zip(tokens, PROMPT.split(), strict=True))
        return {"recall": Metric(right / 9, better="higher")}

    return Step(lambda: model.stream(PROMPT), reset=model.prefixes.clear, metrics=recall)
