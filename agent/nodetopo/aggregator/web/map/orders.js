// The orders of the map. Each ranks a node by a figure, which its tile then shows.

import { number, quantity } from "../shared/units.js";
import { idleOn, measuredOn, strandedOn, troubles } from "./heat.js";

const measured = {
  figure: (node, { resource, measure }) => measuredOn(node, resource, measure),
  words: (figure, { resource, measure }) => `${quantity(resource, figure)} ${measure}`,
};

/** The greatest figure comes first, unless `sign` is -1. One that is unknown comes last. */
export const ORDERS = new Map([
  ["most", measured],
  ["least", { ...measured, sign: -1 }],
  [
    "stranded",
    {
      figure: (node, { resource }) => strandedOn(node, resource),
      words: (figure, { resource }) => `${quantity(resource, figure)} stranded`,
    },
  ],
  ["idle", { figure: idleOn, words: (figure) => `${number(figure)} idle` }],
  ["trouble", { figure: (node) => troubles(node).length, words: () => undefined }],
]);

/** The nodes in the view's order, each with the words for its figure, if it has one. */
export function ordered(nodes, view) {
  const order = ORDERS.get(view.order);
  if (!order) return nodes.map((node) => ({ node }));
  const rank = (figure) => (figure === undefined ? -Number.MAX_VALUE : figure * (order.sign ?? 1));
  return nodes
    .map((node) => ({ node, figure: order.figure(node, view) }))
    .sort((a, b) => rank(b.figure) - rank(a.figure))
    .map(({ node, figure }) => ({ node, rank: figure === undefined ? undefined : order.words(figure, view) }));
}
