"""The effect of schema.org's JSON-LD context, as of release 30.0 of the vocabulary.

The published context maps every term into one namespace. It coerces the values of a property whose
range includes URL or Date, unless it includes Text too.
"""

import re
from collections.abc import Container
from typing import Any

from kgweave.rdf.vocabulary import STANDARD_PREFIXES

CONTEXT_URL = re.compile(r"https?://(www\.)?schema\.org(/(docs/jsonldcontext\.json(ld)?)?)?")

_NAMESPACE = "http://schema.org/"
_PREFIXES = STANDARD_PREFIXES | {
    "schema": _NAMESPACE,
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcat": "http://www.w3.org/ns/dcat#",
    "dct": "http://purl.org/dc/terms/",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "prov": "http://www.w3.org/ns/prov#",
    "void": "http://rdfs.org/ns/void#",
}
_URL_PROPERTIES = """
    acquireLicensePage actionableFeedbackPolicy afterMedia archivedAt associatedDisease beforeMedia
    benefitsSummaryUrl codeRepository colleague colorSwatch constraintProperty contentUrl
    correctionsPolicy discussionUrl diseasePreventionInfo diseaseSpreadStatistics diversityPolicy
    diversityStaffingReport documentation downloadUrl duringMedia embedUrl ethicsPolicy gameLocation
    gettingTestedInfo hasGS1DigitalLink hasMap hasMolecularFunction healthPlanMarketingUrl image
    inCodeSet inDefinedTermSet installUrl isBasedOn isBasedOnUrl isInvolvedInBiologicalProcess
    isLocatedInSubcellularLocation isPartOf labelDetails layoutImage license logo mainEntityOfPage
    map maps masthead merchantReturnLink missionCoveragePrioritiesPolicy newsUpdatesAndGuidelines
    noBylinesPolicy originalMediaLink paymentUrl prescribingInfo publicTransportClosuresInfo
    publishingPrinciples quarantineGuidelines relatedLink replyToUrl sameAs schoolClosuresInfo
    screenshot sdLicense season serviceUrl significantLink significantLinks speakable target
    targetUrl thumbnailUrl tourBookingPage trackingUrl travelBans unnamedSourcesPolicy url usageInfo
    verificationFactCheckingPolicy webFeed
"""
_DATE_PROPERTIES = """
    applicationStartDate auditDate availabilityEnds availabilityStarts birthDate commentTime
    dateCreated dateDeleted dateIssued dateModified datePosted datePublished dateRead
    dateVehicleFirstRegistered deathDate dissolutionDate endDate exceptDate expectedArrivalFrom
    expectedArrivalUntil expires foundingDate guidelineDate lastReviewed legislationDate
    legislationDateOfApplicability legislationDateVersion merchantReturnDays modelDate
    observationDate orderDate paymentDueDate previousStartDate priceValidUntil productionDate
    purchaseDate releaseDate scheduledPaymentDate scheduledTime sdDatePublished startDate uploadDate
    validFrom validThrough validUntil vehicleModelDate
"""


def build_context(keys: Container[str]) -> dict[str, Any]:
    """Define only the terms among `keys`, because a processor reads the context for each record."""
    coercions = {
        key: {"@id": _NAMESPACE + key, "@type": value_type}
        for properties, value_type in ((_URL_PROPERTIES, "@id"), (_DATE_PROPERTIES, "Date"))
        for key in properties.split()
        if key in keys
    }
    return {"@vocab": _NAMESPACE, "id": "@id", "type": "@type", **_PREFIXES, **coercions}
