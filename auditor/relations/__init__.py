"""What a label is called, and how to say it in a sentence."""

from auditor.relations.bundled import property_named
from auditor.relations.catalogue import Relations
from auditor.relations.details import read_relation_details
from auditor.relations.relation import DIRECTED, ITEM, PROPERTY, Relation

__all__ = ["DIRECTED", "ITEM", "PROPERTY", "Relation", "Relations", "property_named", "read_relation_details"]
