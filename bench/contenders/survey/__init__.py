"""The survey's programs. Each is a function of an input, an output and further arguments."""

MEMORY = "256MB"


def write_pairs(pairs, output):
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{key}\t{value}\n" for key, value in pairs)
