// Draws use over time.
'use strict';

const overTime = document.getElementById('over-time');
const {by, word} = overTime.dataset;
const resourceChoice = document.getElementById('resource');

// A period without use has no row, yet it must have its place on the axis.
function periodStarts() {
  const [first, last] = [result.series[0].from, result.series.at(-1).from];
  const months = {month: 1, quarter: 3}[result.series_every];
  const length = {hour, day, week: 7 * day}[result.series_every];
  const slotOf = (time) => {
    const local = secondsOf(time) + (length === hour ? 0 : offsetOf(time));
    const [year, month] = time.split('-').map(Number);
    return months ? Math.floor((12 * year + month - 1) / months) : Math.floor((local - (length > day ? 4 * day : 0)) / length);  // 1970 began on a Thursday
  };
  const starts = Array.from({length: slotOf(last) - slotOf(first) + 1}, () => null);
  result.series.forEach(({from}) => { starts[slotOf(from) - slotOf(first)] = from; });
  return {starts, indexOf: (time) => slotOf(time) - slotOf(first)};
}

// Largest first in the first resource, so that each keeps its colour when another is chosen.
const sizeOf = (name) => name === null ? -1 : result.series.filter((row) => row[by] === name)
  .reduce((sum, row) => sum + unitOf(resourceChoice.value).hoursIn(row.used), 0);
const tenants = [...new Set(result.series.map((row) => row[by]))].sort((a, b) => sizeOf(b) - sizeOf(a));

function drawUse() {
  const unit = unitOf(resourceChoice.value);
  const {starts, indexOf} = periodStarts();
  const stacks = new Map(tenants.map((name) => [name, starts.map(() => 0)]));
  for (const row of result.series) {
    stacks.get(row[by])[indexOf(row.from)] += unit.hoursIn(row.used);
  }
  const datasets = [...stacks].map(([name, data], index) => ({
    data, label: name === null ? `all other ${word}s` : nameText(name), backgroundColor: name === null ? '#b9c0ca' : colours.series[index],
    borderColor: 'white', borderWidth: {top: 0.5}, categoryPercentage: 0.95,
  }));
  const letters = {hour: 16, day: 10, week: 10}[result.series_every] ?? 7;
  erase(overTime);
  draw(overTime, `${unit.hours} in each ${result.series_every}`, {
    type: 'bar', data: {labels: starts.map((start) => start === null ? '' : localText(start).slice(0, letters)), datasets},
    options: {
      interaction: {mode: 'index', intersect: false},
      plugins: {
        legend: {labels: {boxWidth: 12}},
        tooltip: {filter: ({raw}) => raw > 0, callbacks: {label: ({dataset, raw}) => `${dataset.label}: ${numberText(raw)} ${unit.hours}`}},
      },
      scales: {
        x: titled(`start of the ${result.series_every}, ${result.tz}`, {stacked: true, grid: {display: false}, ticks: {maxRotation: 0, autoSkipPadding: 20}}),
        y: titled(unit.hours, {stacked: true}),
      },
    },
  });
}

resourceChoice.onchange = drawUse;
drawNowAndAfterBack(drawUse);
