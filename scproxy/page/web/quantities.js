// What has a chart: the two distances, and each field of the protocol.
//
// Beside the keys of a field in markup.py, a quantity has functions that take a layer:
//   isIn     whether the layer has it        valueAt   its value at a time
//   span     when it begins and ends         series    what to draw for the time window

import { distanceApart, measuredSeries, metresBetween, positionAt, turningPoints } from "page/distance.js";
import { pathOf } from "page/path.js";
import { valueAt } from "page/series.js";
import { settings } from "page/settings.js";
import { endOf, state, timeWindow } from "page/state.js";

const DISTANCE = { unit: "m", column: 0, decimals: 2, low: 0, high: Infinity, from_zero: true, isMeasured: true };

const toMark = {
  ...DISTANCE,
  name: "distance to the mark",
  level: () => state.marked.radius,
  isIn: (layer) => Boolean(state.marked && pathOf(layer)),
  span: (layer) => [layer.channels.location.t[0], endOf(layer)],
  valueAt: (layer, t) => metresBetween(positionAt(layer.channels.location, t), state.marked.place),
  series(layer) {
    const times = turningPoints(layer.channels.location, ...timeWindow());
    return measuredSeries((t) => toMark.valueAt(layer, t), times, ...timeWindow());
  },
};

const measuredFrom = (layer) => state.run.layers[layer.distance.from_layer];

const apart = {
  ...DISTANCE,
  name: "distance apart",
  isIn: (layer) => Boolean(layer.distance),
  span: (layer) => [layer.distance.t[0], layer.distance.end ?? endOf(layer)],
  valueAt: (layer, t) =>
    distanceApart(layer.distance, layer.channels.location, measuredFrom(layer).channels.location, t),
  series: (layer) => measuredSeries((t) => apart.valueAt(layer, t), layer.distance.t, ...timeWindow()),
  tooltip: (layer) => `${layer.label}, from ${measuredFrom(layer).label}`,
};

function ofField(field) {
  const series = (layer) => layer.channels[field.channel];
  return {
    ...field,
    isCoordinate: field.name === "latitude" || field.name === "longitude",
    isIn: (layer) => Boolean(series(layer)?.values[field.column]),
    span: (layer) => [series(layer).t[0], endOf(layer)],
    valueAt: (layer, t) => valueAt(series(layer), field, t),
    series,
  };
}

export const QUANTITIES = [toMark, apart, ...settings.fields.map(ofField)];
