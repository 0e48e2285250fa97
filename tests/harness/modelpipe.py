"""ModelPipe's own elements, as gst-python runs them."""

from importlib import util
from pathlib import Path

PACKAGE = Path(util.find_spec("modelpipe").origin).parent
MODULES = PACKAGE / "plugins/python"
# The other plugins that their pipelines need.
PLUGINS = ["libgstcoreelements.so", "libgstvideotestsrc.so", "libgstsubparse.so"]


def offer(folder, *names):
    """Makes a folder for GST_PLUGIN_PATH with only these modules, since the loader imports
    all that it sees. They need `MODULES` on PYTHONPATH."""
    (folder / "python").mkdir(parents=True)
    for name in names:
        (folder / f"python/{name}.py").symlink_to(MODULES / f"{name}.py")
    return folder
