"""`make docs`: write each generated page. A generator is a module with a `PAGE`, and a `render()` for its text."""

from tools import cause_reference, kind_reference, rule_reference

GENERATORS = (cause_reference, kind_reference, rule_reference)


def main() -> None:
    for generator in GENERATORS:
        generator.PAGE.write_text(generator.render(), encoding="utf-8", newline="\n")
        print(f"Wrote {generator.PAGE.name}")


if __name__ == "__main__":
    main()
