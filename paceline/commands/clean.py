"""`paceline clean`"""

from paceline.collectors import cache
from paceline.messages import say
from paceline.reporter.quantities import quantity


def main() -> int:
    folder = cache.location()
    say(f"Freed {quantity(cache.trim(folder, limit=0), 'B')} in {folder}")
    return 0
