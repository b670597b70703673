// Nodes that run an old revision of a DaemonSet.

import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { empty, feedNote, Limit, nodeLink, podName, table, tag } from "../shared/parts.js";

const list = byId("outdated-list");
const limit = new Limit(list, 10, drawOutdated);

export const outdated = new Feed(() => "outdated", drawOutdated);

function drawOutdated() {
  const nodes = outdated.data && [...outdated.data.items, ...outdated.data.unknown];
  const content = nodes?.length
    ? [
        table("Outdated nodes", ["Node", "DaemonSet", "Has", "Wants"], nodes.slice(0, limit.rows).map(rows)),
        limit.footer(nodes.length),
      ]
    : empty("No node is outdated.");
  render(list, feedNote(outdated, "the outdated nodes"), nodes && content);
}

function rows({ name, groups, pods }) {
  const hash = (text) => h("td", text ? h("code", text) : h("span.unknown", "unknown"));
  const heading = h(
    "th",
    { scope: "row", rowspan: pods.length },
    nodeLink(name),
    " ",
    groups.map((group) => tag(group)),
  );
  return pods.map((pod, index) =>
    h(
      "tr",
      { "data-key": `${pod.namespace}/${pod.name}` },
      index === 0 && heading,
      h("td", { title: `Pod ${pod.name}` }, podName(pod.namespace, pod.daemonSet)),
      hash(pod.has),
      hash(pod.wants),
    ),
  );
}
