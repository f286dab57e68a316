"""One module per dataset format, and the few that they share."""

from auditor.corpus.formats import (
    bigbio,
    bioc,
    brat,
    conll04,
    dialogre,
    doccano,
    docred,
    dygie,
    fewrel,
    label_studio,
    nyt10m,
    opennre,
    prodigy,
    pubtator,
    semeval,
    table,
    tacred,
    triples,
    wikidata,
    wikizsl,
)

# In the order in which they are tried: the loosest come last.
_MODULES = (wikidata, tacred, conll04, fewrel, opennre, docred, semeval, dygie, wikizsl, nyt10m, dialogre)
_LOOSER = (label_studio, prodigy, doccano, brat, triples, table)
_BIOMEDICAL = (pubtator.PUBTATOR, pubtator.CHEMPROT, bioc.FORMAT, bigbio.FORMAT)
FORMATS = {each.name: each for each in (*_BIOMEDICAL, *(module.FORMAT for module in _MODULES + _LOOSER))}
