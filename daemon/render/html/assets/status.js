// Keeps the console current, and gives the replay's form the chosen period.
'use strict';

const period = document.getElementById('period');

async function refresh() {
  const response = document.hidden ? null : await fetch(location.href).catch(() => ({status: 0}));
  if (response?.status === 401) {
    location.reload();
  } else if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), 'text/html');
    ['head', 'live', 'foot'].forEach((id) => document.getElementById(id).replaceWith(fresh.getElementById(id)));
  }
  if (response) {
    document.getElementById('stale').hidden = response.ok === true;
  }
  setTimeout(refresh, 3000);
}

if (period) {
  document.getElementById('what-if').onsubmit = ({target}) => {
    ['from', 'to', 'tz'].forEach((name) => { target.elements[name].value = period.elements[name].value; });
  };
  setTimeout(refresh, 3000);
}
