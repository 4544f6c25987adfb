// Draws each setting's mean wait against its shortfall.
'use strict';

const plot = document.getElementById('plot');
const unit = unitOf(plot.dataset.resource);
const pointOf = (outcome, number, name) => ({x: outcome.wait_mean_s, y: unit.hoursIn(outcome.shortfall), number, name});
const points = result.rows.map(({settings, outcome, unbeaten}, index) => ({
  unbeaten, ...pointOf(outcome, index + 1, Object.entries(settings).map((setting) => setting.join('=')).join(', ')),
})).filter(({x}) => x !== null);
const baseline = pointOf(result.baseline, '', 'baseline');

// Settings that fall on one spot share a label, and a label that would cover another is left to the tooltip.
function drawNumbers({ctx, scales: {x, y}}) {
  const spots = [];
  for (const point of [...points].sort((a, b) => b.unbeaten - a.unbeaten)) {
    const [left, top] = [x.getPixelForValue(point.x), y.getPixelForValue(point.y)];
    const same = spots.find((spot) => Math.hypot(spot.left - left, spot.top - top) < 8);
    same ? same.numbers.push(point.number) : spots.push({left, top, numbers: [point.number]});
  }
  Object.assign(ctx, {fillStyle: colours.ink, font: `12px ${Chart.defaults.font.family}`, textAlign: 'center', textBaseline: 'middle'});
  const taken = spots.map(({left, top}) => ({left, top, width: 8}));
  for (const {left, top, numbers} of spots) {
    const text = numbers.slice(0, 3).join(', ') + (numbers.length > 3 ? '…' : '');
    const {width} = ctx.measureText(text);
    const isClear = (at) => taken.every((other) => Math.abs(other.top - at) > 11 || Math.abs(other.left - left) > (other.width + width) / 2 + 3);
    const at = [top - 16, top + 17].find(isClear);
    if (at !== undefined) {
      taken.push({left, top: at, width});
      ctx.fillText(text, left, at);
    }
  }
}

const waits = [baseline, ...points].map(({x}) => x);
const spread = Math.max(...waits) - Math.min(...waits) || Math.max(...waits, minute);
const stepSize = roundSteps.find((size) => spread / size <= Math.max(4, plot.clientWidth / 130)) ?? Math.ceil(spread / 5 / day) * day;

draw(plot, 'Mean wait against shortfall, for each setting', {
  type: 'scatter', plugins: [{id: 'numbers', afterDatasetsDraw: drawNumbers}],
  data: {
    datasets: [
      {label: 'baseline', clip: false, data: [baseline], pointStyle: 'crossRot', pointRadius: 9, borderWidth: 2, borderColor: colours.red},
      {label: 'unbeaten', clip: false, data: points.filter(({unbeaten}) => unbeaten), pointStyle: 'rectRot', pointRadius: 8, backgroundColor: colours.blue},
      {label: 'beaten', clip: false, data: points.filter(({unbeaten}) => !unbeaten), pointRadius: 5, borderWidth: 1.5, borderColor: colours.grey, backgroundColor: 'white'},
    ],
  },
  options: {
    layout: {padding: {right: 12}},
    plugins: {
      legend: {labels: {usePointStyle: true}},
      tooltip: {callbacks: {label: ({raw}) => `${raw.name}: ${durationText(raw.x)}, ${numberText(raw.y)} ${unit.hours} short`}},
    },
    scales: {
      x: titled('mean wait', {
        min: Math.max(0, (Math.ceil(Math.min(...waits) / stepSize) - 1) * stepSize),
        max: (Math.floor(Math.max(...waits) / stepSize) + 1) * stepSize,
        ticks: {stepSize, callback: durationText, maxRotation: 0},
      }),
      y: titled(`${unit.hours} short of fair shares`, {grace: '12%', afterDataLimits: (axis) => { axis.min = Math.max(axis.min, 0); }}),
    },
  },
});
