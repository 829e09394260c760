"""Picks an endpoint's route, and imports no other."""

from vivace.models.endpoint import Endpoint
from vivace.models.route import Route


def route_of(endpoint: Endpoint) -> Route:
    if not (cloud := endpoint.cloud):
        return Route(endpoint)
    if cloud.name == "vertex-ai":
        from vivace.models.clouds.google import VertexRoute

        return VertexRoute(endpoint, cloud)
    if cloud.name == "bedrock":
        from vivace.models.clouds.aws import BedrockRoute

        return BedrockRoute(endpoint, cloud)
    from vivace.models.clouds.azure import AzureRoute

    return AzureRoute(endpoint, cloud)
