"""Fetching the Wikidata corpus."""

import os
from pathlib import Path

import pooch
import requests

from auditor.errors import AuditorError
from auditor.progress import SILENT, Progress

ARCHIVE = "WikipediaWikidataDistantSupervisionAnnotations.v1.0.zip"
SHA256 = "31300761e83cc2b53f03ada2e1323d503b4e4febe9fd88481acdab4a30368902"
HOME = "https://tudatalib.ulb.tu-darmstadt.de/handle/tudatalib/2776"
MIRRORS = (
    "https://drive.usercontent.google.com/download?id=1mmKLh6a78GVNizBoCGhs5ZMYJX2g-DIU&export=download&confirm=t",
    f"https://public.ukp.informatik.tu-darmstadt.de/UKP_Webpage/DATA/{ARCHIVE}",
)


def fetch_wikidata_corpus(progress: Progress = SILENT) -> Path:
    """The cached archive, downloaded first if need be. A file with another checksum is never kept."""
    pooch.get_logger().setLevel("WARNING")
    cache, failures = os.environ.get("AUDITOR_CACHE") or pooch.os_cache("auditor"), []
    for url in MIRRORS:
        try:
            with progress.task("Fetching the Wikidata corpus"):
                return Path(pooch.retrieve(url, f"sha256:{SHA256}", ARCHIVE, cache))
        except requests.RequestException as error:
            failures.append(type(error).__name__)
        except ValueError:
            failures.append("the checksum differs")
    raise AuditorError(
        f"The Wikidata corpus could not be downloaded ({', '.join(failures)}). "
        f"Get {ARCHIVE} from {HOME} and pass it with --data PATH."
    )
