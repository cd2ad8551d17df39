"""Prints figures as they come, and all the goals together at the end."""


class Scores:
    def __init__(self):
        self._goals = []
        self._section = None

    def begin(self, section):
        self._section = section
        print(f"\n{section}", flush=True)

    def show(self, label, figure):
        print(f"  {label:<34}{figure}", flush=True)

    def at_least(self, label, value, goal, unit=""):
        self._judge(label, value, unit, f">= {goal:.5g}", value >= goal)

    def at_most(self, label, value, goal, unit=""):
        self._judge(label, value, unit, f"<= {goal:.5g}", value <= goal)

    def _judge(self, label, value, unit, goal, met):
        outcome = f"{value:7.2f} {unit:<6} goal {goal:<10}{'met' if met else 'MISSED'}"
        self.show(label, outcome)
        self._goals.append(f"  {self._section:<22}{label:<34}{outcome}")

    def summarize(self):
        if self._goals:
            print("\nGoals", *self._goals, sep="\n")
