"""From verdicts to what people and scripts read: the terminal, Markdown and JSON."""
