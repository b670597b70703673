from pathlib import Path

from docs.generate.files import FILES

for name, generate in FILES.items():
    (Path(__file__).resolve().parents[2] / name).write_text(generate())
