"""What a label is called, and how to say it in a sentence."""

from auditor.corpus.relations.catalogue import Relations, property_named
from auditor.corpus.relations.details import read_relation_details
from auditor.corpus.relations.relation import DIRECTED, ITEM, PROPERTY, Relation

__all__ = ["DIRECTED", "ITEM", "PROPERTY", "Relation", "Relations", "property_named", "read_relation_details"]
