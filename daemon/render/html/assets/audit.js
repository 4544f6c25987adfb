// Draws each tenant's use against its entitlement, for the whole period and around each finding.
'use strict';

const {by, word, zone} = document.getElementById('over-time').dataset;
const resourceChoice = document.getElementById('resource');
const levelChoice = document.getElementById('level');

// A tenant's findings along the top edge, and the changes of policy from top to bottom.
function marksOf(tenant) {
  const afterDatasetsDraw = ({ctx, chartArea: area, scales: {x}}) => {
    ctx.save();
    ctx.beginPath();
    ctx.rect(area.left, area.top, area.width, area.height);
    ctx.clip();
    ctx.fillStyle = colours.red;
    for (const finding of result.findings.filter((each) => each[by] === tenant)) {
      const [left, right] = [finding.from, finding.to].map((time) => x.getPixelForValue(secondsOf(time)));
      ctx.fillRect(left, area.top, Math.max(right - left, 2), 4);
    }
    Object.assign(ctx, {strokeStyle: colours.green, lineWidth: 2});
    ctx.setLineDash([5, 3]);
    ctx.beginPath();
    for (const {time} of result.policy_changes) {
      ctx.moveTo(x.getPixelForValue(secondsOf(time)), area.top);
      ctx.lineTo(x.getPixelForValue(secondsOf(time)), area.bottom);
    }
    ctx.stroke();
    ctx.restore();
  };
  return {id: 'marks', afterDatasetsDraw};
}

function drawTrack(parent, times, track, level) {
  const unit = unitOf(track.resource);
  const edges = times.map(secondsOf);
  const layer = (label, values, look, shown = values) => ({
    label, shown, stepped: true, pointRadius: 0, pointHoverRadius: 0, borderWidth: 0, ...look,
    data: edges.map((x, step) => ({x, y: values[Math.min(step, values.length - 1)] / unit.size})),
  });
  const [used, entitled, demand, shortfall, offered] =
    ['used', 'entitled', 'demand', 'shortfall', 'offered'].map((figure) => track[figure][level]);
  // Peaks fall at different instants, so only means can be stacked.
  const onUse = (amounts) => level === 'mean' ? amounts.map((amount, step) => amount + used[step]) : amounts;
  const usedLayer = layer('used', used, {fill: 'origin', backgroundColor: colours.blue});
  const shortLayer = layer('short', onUse(shortfall), {fill: 'origin', backgroundColor: colours.orange}, shortfall);
  const datasets = [
    layer('entitled', entitled, {borderWidth: 1, borderColor: colours.ink}),
    layer('demand', demand, {borderWidth: 1, borderColor: colours.grey, borderDash: [2, 2]}),
    ...(level === 'mean' ? [usedLayer, shortLayer] : [shortLayer, usedLayer]),
    layer('on offer', onUse(offered), {fill: 'origin', backgroundColor: colours.purple}, offered),
    layer('peak of use', track.used.peak, {fill: 'origin', backgroundColor: '#c6e2f3'}),
  ];
  const highest = Math.max(...track.used.peak, ...track.entitled.peak, ...onUse(shortfall), ...onUse(offered)) / unit.size;
  const stepOf = (item) => Math.min(item.dataIndex, used.length - 1);
  const callbacks = {
    title: ([item]) => `${localText(times[stepOf(item)])}, for ${durationText(edges[stepOf(item) + 1] - edges[stepOf(item)])}`,
    label: (item) => `${item.dataset.label}: ${numberText(item.dataset.shown[stepOf(item)] / unit.size)} ${unit.name}`,
  };
  const name = track[by] ?? `all other ${word}s together`;
  const figure = parent.appendChild(element('figure', {}, element('figcaption', {}, element('bdi', {}, name))));
  draw(figure, `Use and entitlement of ${name}`, {
    type: 'line', data: {datasets}, plugins: [marksOf(track[by])],
    options: {
      interaction: {mode: 'index', intersect: false},
      plugins: {legend: {display: false}, tooltip: {callbacks, displayColors: false}},
      scales: {
        x: timeAxis(times, zone),
        y: titled(unit.name, {min: 0, max: 1.12 * highest || 1, ticks: {maxTicksLimit: 6, includeBounds: false}}),
      },
    },
  });
}

function drawPeriod() {
  const parent = document.getElementById('tracks');
  erase(parent);
  for (const track of result.series.tracks.filter(({resource}) => resource === resourceChoice.value)) {
    drawTrack(parent, result.series.times, track, levelChoice.value);
  }
}

function zoom(details, {series}) {
  const place = details.querySelector('.zoom');
  if (details.open && !place.hasChildNodes()) {
    const parent = element('div', {className: 'tracks'});
    place.append(document.querySelector('#legend .legend').cloneNode(true), parent);
    series.tracks.forEach((track) => drawTrack(parent, series.times, track, 'mean'));
    parent.querySelectorAll('canvas').forEach((canvas) => Chart.getChart(canvas).resize());  // paper does not wait
  }
}

document.querySelectorAll('#findings details').forEach((details, index) => {
  details.ontoggle = () => zoom(details, result.findings[index]);
});
if (result.findings.length > 6) {
  const list = document.querySelector('#findings ol');
  fold(list, list, `Show the worst ${result.findings.length}`);
}

// Paper has every finding with its chart, and a chart can be drawn only while it is shown.
addEventListener('beforeprint', () => {
  const list = document.querySelector('#findings ol');
  const [wasFolded, closed] = [list.classList.contains('folded'), list.querySelectorAll('details:not([open])')];
  list.classList.remove('folded');
  list.querySelectorAll('details').forEach((details, index) => {
    details.open = true;
    zoom(details, result.findings[index]);
  });
  addEventListener('afterprint', () => {
    list.classList.toggle('folded', wasFolded);
    closed.forEach((details) => { details.open = false; });
  }, {once: true});
});
resourceChoice.onchange = levelChoice.onchange = drawPeriod;
drawNowAndAfterBack(drawPeriod);
