// What is wrong with the chosen node: what it means, why it is so, and what to do.

import { h } from "../shared/dom.js";
import { note, prose } from "../shared/parts.js";
import { duration, timeSince } from "../shared/units.js";
import { holderName } from "./holders.js";

export function warnings({ ready, cordoned, advice = [], agent, hardware, slowAdmission, misaligned = [] }) {
  const texts = [
    (!ready || cordoned) && `This node is ${ready ? "cordoned" : "not Ready"}, so nothing on it is free for new pods.`,
    ...misaligned.map(misalignment),
    ...(agent?.warnings ?? []),
    slowAdmission && `This kubelet may stall on a pod, and admit no other meanwhile: ${slowAdmission}.`,
    hardware &&
      agent &&
      !agent.answers &&
      `The cores and containers are from the agent’s last report, ${duration(agent.age)} ago.`,
    agent?.overwritten &&
      `${agent.overwritten.manager} overwrote this node’s topology object ${timeSince(agent.overwritten.at)} ago.`,
  ];
  return [advice.map(finding), texts.filter(Boolean).map((text) => note(text, "warn"))];
}

function misalignment({ zones, deviceZones, ...container }) {
  const rest = zones.length ? `, and its CPUs or memory in ${zones.join(" and ")}` : "";
  const where = `has DRA devices in ${deviceZones.join(" and ")}${rest}`;
  return `${holderName(container)} ${where}. The kubelet does not align DRA devices.`;
}

const finding = ({ reason, message, details, remedy }) =>
  h(
    "div.note.warn.advice",
    { "data-key": reason },
    h("p", h("b", prose(message))),
    details.map((text) => h("p.message", "Cause: ", text)),
    h("p", prose(remedy)),
  );
