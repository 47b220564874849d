"""Parses XML with no entities, and drops its namespaces."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from lattice.documents.markup import check_tags
from lattice.lir.errors import FileError


def parse_xml(data: bytes) -> Element:
    """Return the root, with each tag and attribute under its local name.

    The versions of Word's format and of each e-invoice syntax differ mostly in their namespaces.
    """
    check_tags(data.count(b"<"))
    try:
        root: Element = fromstring(data.lstrip())
    except DefusedXmlException:
        problem = "its XML declares entities, which are never expanded"
        raise FileError(problem, fix="export it again without a DOCTYPE") from None
    except (ParseError, ValueError, LookupError) as error:
        raise FileError(f"its XML is damaged ({error})", fix="export it again") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        if element.attrib:
            element.attrib = {name.rpartition("}")[2]: x for name, x in element.attrib.items()}
    return root
