"""The site's templates, styles and scripts."""
