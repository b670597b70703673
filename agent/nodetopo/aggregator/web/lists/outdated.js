// Nodes that run an old revision of a DaemonSet.

import { Feed } from "../data/feed.js";
import { byId, h, render } from "../shared/dom.js";
import { empty, feedNote, Limit, nodeLink, podName, table, tag } from "../shared/parts.js";

export const outdated = new Feed(() => "outdated", drawOutdated);

const [known, unsure] = ["outdated-list", "unknown-revision-list"].map((id) => ({
  list: byId(id),
  limit: new Limit(byId(id), 10, drawOutdated),
}));

function drawOutdated() {
  const { items, unknown = [] } = outdated.data ?? {};
  const none = empty(
    `No node is ${unknown.length ? "known to run" : "running"} an old revision of an OnDelete DaemonSet.`,
  );
  render(
    known.list,
    feedNote(outdated, "the outdated nodes"),
    items && (items.length ? nodeTable("Outdated nodes", items, known.limit) : none),
  );
  render(
    unsure.list,
    unknown.length > 0 && [
      h("h3", "Unknown, as a revision or its label is missing"),
      nodeTable("Nodes of unknown revision", unknown, unsure.limit),
    ],
  );
}

const nodeTable = (label, nodes, limit) => [
  table(label, ["Node", "DaemonSet", "Has", "Wants"], nodes.slice(0, limit.rows).map(rows)),
  limit.footer(nodes.length),
];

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
