<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>urn:paceline:{{ (repository or title)|urlencode }}</id>
  <title>{{ title }}: findings</title>
  <updated>{{ last.isoformat() }}</updated>
  <author><name>Paceline</name></author>
  <link href="index.html"/>
  {% for finding in (newest|selectattr("worst.confirmed")|list)[:100] %}
  <entry>
    <id>urn:paceline:finding:{{ finding.id }}</id>
    <title>{{ finding.worst.headline|capitalize }}: {{ finding.worst.name }}</title>
    <updated>{{ finding.worst.commit.date.isoformat() }}</updated>
    <link href="{{ finding.page }}"/>
    <summary>{{ finding.worst.detail }} ({{ finding.worst.status }}), {{ finding.changes|length|counted("series") }}. {{ finding.blame }}</summary>
  </entry>
  {% endfor %}
</feed>
