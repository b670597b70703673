"""The admission webhooks that the API server calls when a pod is created. Only a dry run shows what they do."""

from typing import ClassVar

from nodetopo.model.base.selectors import LabelSelector, Selector
from nodetopo.model.base.value import Value
from nodetopo.model.objects.meta import Meta


class Webhook(Value, frozen=True):
    name: str
    namespaces: Selector
    pods: Selector


class WebhookConfiguration(Value, frozen=True):
    namespace: ClassVar[str] = ""

    name: str
    webhooks: tuple[Webhook, ...]  # those for new pods


class _Rule(Value, frozen=True):
    operations: tuple[str, ...] = ()
    api_groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    scope: str = "*"

    @property
    def covers_new_pods(self) -> bool:
        return bool(
            {"CREATE", "*"}.intersection(self.operations)
            and {"", "*"}.intersection(self.api_groups)
            and {"pods", "pods/*", "*", "*/*"}.intersection(self.resources)
            and self.scope != "Cluster"
        )


class _WebhookJson(Value, frozen=True):
    name: str
    rules: tuple[_Rule, ...] = ()
    namespace_selector: LabelSelector = LabelSelector()
    object_selector: LabelSelector = LabelSelector()


class WebhookConfigurationJson(Value, frozen=True):
    metadata: Meta
    webhooks: tuple[_WebhookJson, ...] = ()


def to_webhook_configuration(wire: WebhookConfigurationJson) -> WebhookConfiguration:
    webhooks = (
        Webhook(each.name, each.namespace_selector.selector(), each.object_selector.selector())
        for each in wire.webhooks
        if any(rule.covers_new_pods for rule in each.rules)
    )
    return WebhookConfiguration(wire.metadata.name, tuple(webhooks))
