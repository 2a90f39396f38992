"""The API. Rating, reports and traces keep their routes in their own rooms."""
