// Draws the waits of the record, the baseline and the candidate as distributions.
'use strict';

const looks = {
  recorded: {borderColor: colours.grey, borderDash: [2, 3]},
  baseline: {borderColor: colours.blue, borderDash: [8, 4]},
  candidate: {borderColor: colours.orange, borderWidth: 3},
};
const sides = Object.entries(result.wait_percentiles_s).filter(([, waits]) => waits.length > 0);
const roundWaits = [second, 10 * second, minute, 10 * minute, hour, 6 * hour, day, 7 * day, 30 * day, 365 * day];
const longest = Math.max(minute, ...sides.map(([, waits]) => waits.at(-1))) * 1.2;

const atOnce = Math.min(...sides.map(([, waits]) => waits.filter((wait) => wait <= second).length));

// The scale is logarithmic, so waits of under a second are drawn at one.
function curveOf([label, waits]) {
  const data = waits.map((wait, index) => ({x: Math.max(wait, second), y: index + 1, wait}))
    .filter((point, index) => (waits[index + 1] ?? Infinity) > second);
  return {label, data, stepped: true, borderWidth: 2, pointRadius: 0, backgroundColor: 'white', ...looks[label]};
}

draw(document.getElementById('waits'), 'The part of all jobs that started within each wait', {
  type: 'line', data: {datasets: sides.map(curveOf)},
  options: {
    interaction: {mode: 'nearest', intersect: false},
    plugins: {
      legend: {labels: {boxHeight: 0}},
      tooltip: {callbacks: {title: () => '', label: ({dataset, raw}) => `${dataset.label}: ${raw.y}% within ${durationText(raw.wait)}`}},
    },
    scales: {
      x: titled('wait, on a logarithmic scale', {
        type: 'logarithmic', min: second, max: longest, ticks: {callback: durationText, maxRotation: 0},
        afterBuildTicks: (axis) => { axis.ticks = roundWaits.filter((wait) => wait <= longest).map((value) => ({value})); },
      }),
      y: titled('jobs that started within it', {min: Math.max(0, 10 * Math.ceil(atOnce / 10) - 10), max: 100, ticks: {callback: (value) => `${value}%`}}),
    },
  },
});
