from decoder import Decoder

from paceline import workload


@workload(work=32, unit="tokens")
def decode():
    model = Decoder()
    return lambda: model.decode(32)
