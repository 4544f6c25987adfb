// Draws each setting's mean wait against its shortfall.
'use strict';

const plot = document.getElementById('plot');
const unit = unitOf(plot.dataset.resource);
const pointOf = (outcome, number, name) => ({x: outcome.wait_mean_s, y: unit.hoursIn(outcome.shortfall), number, name});
const points = result.rows.map(({settings, outcome, unbeaten}, index) => ({
  unbeaten, ...pointOf(outcome, index + 1, Object.entries(settings).map((setting) => setting.join('=')).join(', ')),
})).filter(({x}) => x !== null);
const baseline = pointOf(result.baseline, '', 'baseline');

const rows = new Map([...document.querySelectorAll('#rows tbody tr')].map((row) => [Number(row.cells[0].textContent), row]));

// "1–3, 7"
function numbersText(numbers) {
  const runs = [];
  numbers.forEach((number) => runs.at(-1)?.[1] === number - 1 ? runs.at(-1)[1] = number : runs.push([number, number]));
  const text = runs.slice(0, 6).map(([first, last]) => first === last ? first : `${first}–${last}`).join(', ');
  return runs.length > 6 ? `${text} and ${numbers.filter((number) => number > runs[5][1]).length} more` : text;
}

// Settings that fall on one spot share a label, but beaten ones never share an unbeaten one's.
function spotsOf({scales: {x, y}}) {
  const spots = [];
  for (const {unbeaten, number, ...point} of points.toSorted((a, b) => b.unbeaten - a.unbeaten)) {
    const [left, top] = [x.getPixelForValue(point.x), y.getPixelForValue(point.y)];
    const same = spots.find((spot) => spot.unbeaten === unbeaten && Math.hypot(spot.left - left, spot.top - top) < 8);
    same ? same.numbers.push(number) : spots.push({left, top, unbeaten, numbers: [number]});
  }
  return spots;
}

// A label goes to the nearest free place, with a line to its point.
function placeLabels(chart) {
  const {ctx, chartArea: area} = chart;
  const spots = spotsOf(chart);
  const taken = spots.map(({left, top}) => ({left, top, width: 10}));
  const isFree = ({left, top, width}) => left - width / 2 > area.left && left + width / 2 < chart.width && top > area.top && top < area.bottom - 7 &&
    taken.every((other) => Math.abs(other.top - top) > 13 || Math.abs(other.left - left) > (other.width + width) / 2 + 4);
  return spots.map((spot) => {
    const text = spot.unbeaten || !spots.some((other) => other.unbeaten && Math.hypot(other.left - spot.left, other.top - spot.top) < 12) ?
      numbersText(spot.numbers) : `beaten: ${numbersText(spot.numbers)}`;
    const font = ctx.font = `${spot.unbeaten ? 'bold ' : ''}12px ${Chart.defaults.font.family}`;
    const {width} = ctx.measureText(text);
    const at = (step) => {
      const [distance, angle] = [16 * Math.floor(step / 12 + 1), step * Math.PI / 6];
      return {left: spot.left + Math.sin(angle) * (distance + width / 2), top: spot.top - Math.cos(angle) * distance, width};
    };
    const place = Array.from({length: 240}, (_, step) => at(step)).find(isFree) ?? at(0);
    taken.push(place);
    return {spot, text, font, ...place};
  });
}

function drawNumbers(chart) {
  const {ctx} = chart;
  ctx.save();
  chart.placedLabels = placeLabels(chart);
  Object.assign(ctx, {textAlign: 'center', textBaseline: 'middle', strokeStyle: colours.grey, lineWidth: 0.5});
  for (const {spot, text, font, left, top, width} of chart.placedLabels) {
    const nearest = (value, middle, reach) => Math.min(Math.max(value, middle - reach), middle + reach);
    ctx.beginPath();
    ctx.moveTo(spot.left, spot.top);
    ctx.lineTo(nearest(spot.left, left, width / 2 + 2), nearest(spot.top, top, 7));
    ctx.stroke();
    Object.assign(ctx, {font, fillStyle: spot.unbeaten ? colours.blue : colours.ink}).fillText(text, left, top);
  }
  ctx.restore();
}

function showRows(event, hits, {data}) {
  const numbers = hits.map(({datasetIndex, index}) => Number(data.datasets[datasetIndex].data[index].number));
  rows.forEach((row, number) => row.classList.toggle('chosen', numbers.includes(number)));
  rows.get(numbers[0])?.scrollIntoView({block: 'nearest'});
}

function showPoint(chart, number) {
  const hits = chart.data.datasets.map(({data}, datasetIndex) => ({datasetIndex, index: data.findIndex((point) => Number(point.number) === number)}))
    .filter(({index}) => index >= 0);
  chart.setActiveElements(hits);
  chart.tooltip.setActiveElements(hits, {x: 0, y: 0});
  chart.update();
}

const waits = [baseline, ...points].map(({x}) => x);
const spread = Math.max(...waits) - Math.min(...waits) || Math.max(...waits, minute);
const stepSize = roundSteps.find((size) => spread / size <= Math.max(4, plot.clientWidth / 130)) ?? Math.ceil(spread / 5 / day) * day;

const chart = draw(plot, 'Mean wait against shortfall, for each setting', {
  type: 'scatter', plugins: [{id: 'numbers', afterDatasetsDraw: drawNumbers}],
  data: {
    datasets: [
      {label: 'baseline', clip: false, data: [baseline], pointStyle: 'crossRot', pointRadius: 9, borderWidth: 2, borderColor: colours.red},
      {label: 'unbeaten', clip: false, data: points.filter(({unbeaten}) => unbeaten), pointStyle: 'rectRot', pointRadius: 8, backgroundColor: colours.blue},
      {label: 'beaten', clip: false, data: points.filter(({unbeaten}) => !unbeaten), pointRadius: 5, borderWidth: 1.5, borderColor: colours.grey, backgroundColor: 'white'},
    ],
  },
  options: {
    layout: {padding: {right: 12}}, onClick: showRows, interaction: {mode: 'point'},
    plugins: {
      legend: {labels: {usePointStyle: true}},
      tooltip: {callbacks: {label: ({raw}) => `${raw.number && `${raw.number}. `}${raw.name}: ${durationText(raw.x)}, ${numberText(raw.y)} ${unit.hours} short`}},
    },
    scales: {
      x: titled('mean wait', {
        min: Math.max(0, (Math.ceil(Math.min(...waits) / stepSize) - 1) * stepSize),
        max: (Math.floor(Math.max(...waits) / stepSize) + 1) * stepSize,
        ticks: {stepSize, callback: durationText, maxRotation: 0},
      }),
      y: titled(`${unit.hours} short of entitlement`, {grace: '12%', afterDataLimits: (axis) => { axis.min = Math.max(axis.min, 0); }}),
    },
  },
});

const unbeaten = new Set(points.filter((point) => point.unbeaten).map(({number}) => number));
rows.forEach((row, number) => {
  row.classList.toggle('kept', unbeaten.has(number));
  row.onpointerenter = () => showPoint(chart, number);
});
