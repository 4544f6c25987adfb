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
  const labels = [];
  for (const point of [...points].sort((a, b) => b.unbeaten - a.unbeaten)) {
    const [left, top] = [x.getPixelForValue(point.x), y.getPixelForValue(point.y)];
    const near = labels.find((label) => Math.abs(label.left - left) < 40 && Math.abs(label.top - top) < 13);
    near ? near.numbers.push(point.number) : labels.push({left, top, numbers: [point.number]});
  }
  Object.assign(ctx, {fillStyle: colours.ink, font: `12px ${Chart.defaults.font.family}`, textAlign: 'left'});
  for (const {left, top, numbers} of labels) {
    ctx.fillText(numbers.slice(0, 3).join(', ') + (numbers.length > 3 ? '…' : ''), left + 9, top - 7);
  }
}

const waits = [baseline, ...points].map(({x}) => x);
const spread = Math.max(...waits) - Math.min(...waits) || Math.max(...waits, minute);
const stepSize = roundSteps.find((size) => spread / size <= plot.clientWidth / 130) ?? Math.ceil(spread / 5 / day) * day;

draw(plot, 'Mean wait against shortfall, for each setting', {
  type: 'scatter', plugins: [{id: 'numbers', afterDatasetsDraw: drawNumbers}],
  data: {
    datasets: [
      {label: 'baseline', data: [baseline], pointStyle: 'crossRot', pointRadius: 9, borderWidth: 2, borderColor: colours.red},
      {label: 'unbeaten', data: points.filter(({unbeaten}) => unbeaten), pointStyle: 'rectRot', pointRadius: 8, backgroundColor: colours.blue},
      {label: 'beaten', data: points.filter(({unbeaten}) => !unbeaten), pointRadius: 5, borderWidth: 1.5, borderColor: colours.grey, backgroundColor: 'white'},
    ],
  },
  options: {
    layout: {padding: {right: 36}},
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
