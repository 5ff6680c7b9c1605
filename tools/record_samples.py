"""Record the sample corpus's statistics in data/recorded, on the two newest installed versions of Mesa.

Usage: shaderlab drivers install && shaderlab drivers install --suite trixie && python tools/record_samples.py
"""

import shaderlab as sl
from shaderlab.files import bundled
from shaderlab.gpu import device, drivers

corpus = sl.sample_corpus()
new, old = (mesa.version for mesa in drivers.installed()[:2])
targets = sorted(
    {
        sl.Target.parse(t)
        for t in ["steamdeck", "adreno750", *(c.target for c in device.compilers(driver=new))]
    }
)
offered = set(sl.targets(driver=old).query("available").target)
for name, version, chosen in [
    ("samples", new, targets),
    (f"samples-mesa{old.partition('.')[0]}", old, [t for t in targets if str(t) in offered]),
]:
    stats = sl.pipeline_stats(corpus, chosen, driver=version, run=f"Mesa {version}")
    sl.write_stats(stats, bundled("data") / "recorded" / f"{name}.parquet")
    print(name, stats.drop_duplicates(["pipeline", "target"]).status.value_counts().to_dict())
